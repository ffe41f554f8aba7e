"""The rule builder: forms that become the words of `edit add-rule`, and what saving one would do."""
