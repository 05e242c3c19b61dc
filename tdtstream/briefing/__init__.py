"""Briefings, for the desk, the command, the API and scheduled messages alike.

`model` says what a briefing holds, `editing` chooses its items, and `writing` writes it as text, Markdown or HTML.
The desk takes the candidates from the archive, and an endpoint takes them from its outbox.
"""
