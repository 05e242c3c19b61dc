"""What the pages, the API and the commands share: everything a user can read or do, on either back end."""
