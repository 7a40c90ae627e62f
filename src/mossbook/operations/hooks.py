"""What a hook's events do, and a person's hold on them."""
