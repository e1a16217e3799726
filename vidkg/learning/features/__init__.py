"""What the learners see of pictures and of each second of video."""
