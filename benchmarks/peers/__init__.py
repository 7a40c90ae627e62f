"""What Mossbook is compared with."""
