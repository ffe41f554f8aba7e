"""One module for each part of the console. A page reads its request, calls what its command calls, and renders."""
