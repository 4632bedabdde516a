"""What a team's backend does for one of its users. Set PBIG_URL and PBIG_KEY."""

import os
from pathlib import Path

from pbig.client import Client

with Client(os.environ["PBIG_URL"], os.environ["PBIG_KEY"]) as pbig:
    session = pbig.start("faces", user_id="user-42", return_url="https://app.example.com/avatar")
    print("Send the person to", session.link)

    # The page does this part. So can a front end of your own.
    for choice in (0, 1, "equal"):
        session.answer(choice)
    session.finish()

    for found in pbig.sessions("user-42"):
        Path(f"{found.id}.png").write_bytes(pbig.image(found.image))
    print("Erased", pbig.erase("user-42"))
