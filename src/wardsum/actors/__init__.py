"""What every party is made of: a mailbox, a codec, compute, and a trace of it all."""
