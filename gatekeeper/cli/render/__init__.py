"""What the commands print: one module for each command's report, and the output and progress bar that they share."""
