"""Programs that run as they are: the demo, and the smallest useful schema."""
