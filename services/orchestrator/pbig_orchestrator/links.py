"""The URLs that we hand out. They are relative unless the deployment has a public one."""

from pbig_orchestrator.sessions.state import Picture
from pbig_orchestrator.tokens import Signer


class Links:
    def __init__(self, base: str, signer: Signer) -> None:
        self.base, self._signer = base, signer

    def image(self, id: str, picture: Picture) -> str:
        path = _image_path(id, picture)
        return f"{self.base}{path}?signature={self._signer.sign(path)}"

    def opens_image(self, id: str, picture: Picture, signature: str) -> bool:
        return self._signer.verify(_image_path(id, picture), signature)

    def page(self, id: str, token: str) -> str:
        return f"{self.base}/#session={id}.{token}"


def _image_path(id: str, picture: Picture) -> str:
    return f"/v1/images/{id}/{picture.event}/{picture.slot}.png"
