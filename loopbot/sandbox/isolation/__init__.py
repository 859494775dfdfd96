"""What holds a command in: the modes, and what each shows of this machine."""
