"""What people do to events: register and change them, give verdicts, and answer questions."""
