"""An embedded broker and registry, and the demo that runs on them."""
