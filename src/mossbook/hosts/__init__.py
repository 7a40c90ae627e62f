"""Agent hosts: their hooks, and registering Mossbook with them."""
