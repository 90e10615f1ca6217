"""What happens to a plan. Tasks, commands and the console all call this."""
