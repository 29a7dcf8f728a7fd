"""Ways to give each row its nearest centre, pass after pass. All give the same labels."""
