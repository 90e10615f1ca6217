"""Results as lines of text. They lie apart from the commands, which are all imported at every start."""
