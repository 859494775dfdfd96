"""What loopbot writes for people: values in, text out."""
