"""How many items a briefing holds. The command reads these without loading the desk."""

BRIEFING_LENGTH = 20
LONGEST_BRIEFING = 1_000
