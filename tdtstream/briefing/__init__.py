"""Briefings, for the desk, the command, the API and scheduled messages alike.

`model` says what a briefing holds, `editing` chooses its items automatically, and `writing` renders it as
text, Markdown or HTML. The desk takes the candidate items from the archive, and an endpoint takes them from
its outbox.

An editor's version of a briefing is a `draft`. `edits` applies and merges editors' changes, `checking`
compares a draft's items with their stories' current state, and `drafts` stores drafts. `edition` renders a
draft as a mail, under the team's `letterhead`.
"""
