"""Briefings, for the desk, the command, the API and scheduled messages alike.

`model` says what a briefing holds, `editing` chooses its items, and `writing` writes it as text, Markdown or HTML.
The desk takes the candidates from the archive, and an endpoint takes them from its outbox.

An editor's version of a briefing is a `draft`. `edits` changes a draft and merges two editors' changes, `checking`
compares its items with their stories' current state, `drafts` stores it, and `edition` writes it as a mail, under the
team's `letterhead`.
"""
