"""Which ROI is which organ, whether it really is that organ, and which part of the body the plan treats."""
