"""The Worker's loop: one draft and one dialogue, a turn for each visit to the stage."""
