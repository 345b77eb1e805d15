"""Rich Text Format. Libraries for it drop the formatting, and so read 10 with a raised 3 as 103."""
