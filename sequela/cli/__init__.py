"""The `sequela` command. Modules here import heavy code inside their commands, so that start-up stays quick."""
