"""What any study gets. Nothing here names a study or a method."""
