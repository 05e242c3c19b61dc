"""A fictional dam burst, as several outlets tell it. The stories are model-written."""


def _story(name, hour, source, title, text):
    published = f"2024-03-{5 + hour // 24:02}T{hour % 24:02}:00:00Z"
    url = f"https://{source.split()[0].lower()}.example/{name}"
    return {
        "id": f"dam-{name}",
        "published": published,
        "source": source,
        "url": url,
        "title": title,
        "text": text,
    }


BURST = _story(
    "burst",
    6,
    "Fictional Wire",
    "Orvale dam bursts and floods Tessin valley",
    "The Orvale dam burst on Tuesday and flooded three villages in the Tessin valley. "
    "Rescue boats searched the flooded villages below the dam, and roads into the valley were closed.",
)
RETOLD = _story(
    "retold",
    7,
    "Ambry Gazette",
    "Tessin valley flooded as Orvale dam bursts",
    "Three villages in the Tessin valley were flooded when the Orvale dam burst on Tuesday. "
    "Roads were closed, and boats searched for people below the dam.",
)
TOLL = _story(
    "toll",
    12,
    "Coast Courier",
    "Six dead after Orvale dam burst",
    "Six people were killed when the Orvale dam burst and flooded the Tessin valley, the coroner said. "
    "Divers recovered the bodies from a mill.",
)
TOLL_AGAIN = _story(
    "toll-again",
    13,
    "Example News",
    "Orvale dam flood leaves six dead",
    "The coroner says that six people were killed in the Tessin valley by the Orvale dam burst. "
    "Their bodies were found by divers at a mill.",
)
TOLL_RISES = _story(
    "toll-rises",
    18,
    "Fictional Wire",
    "Orvale dam death toll rises to 14",
    "The death toll from the Orvale dam burst has risen to 14, the coroner said. "
    "Divers recovered more bodies in the flooded Tessin valley.",
)
ARREST = _story(
    "arrest",
    58,
    "Ambry Gazette",
    "Engineer arrested over forged inspection of Orvale dam",
    "Police arrested an engineer on suspicion of forging the inspection report for the Orvale dam in the Tessin "
    "valley. Prosecutors say that the report hid cracks in the spillway.",
)
ARREST_AGAIN = _story(
    "arrest-again",
    59,
    "Coast Courier",
    "Orvale dam engineer detained over forged report",
    "An engineer has been arrested for a forged inspection report that hid spillway cracks at the Orvale dam, "
    "prosecutors in the Tessin valley said.",
)
WIRE = [RETOLD, TOLL, TOLL_AGAIN, TOLL_RISES, ARREST, ARREST_AGAIN]
"""What follows the first report."""
