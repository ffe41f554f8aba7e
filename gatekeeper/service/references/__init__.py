"""A worker's references: following their parents, and holding children back until there is proof."""
