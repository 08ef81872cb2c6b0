"""Uvicorn's fast parser, which by itself would hold a URL or a header of any size."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Well above what is answered, so that a client that has sent too much can usually finish, and read the refusal.
_HELD_BYTES = 1 << 21


class BoundedProtocol(HttpToolsProtocol):
    _held = 0  # bytes of the present request, apart from its body, which the app limits

    def data_received(self, data: bytes | memoryview) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > _HELD_BYTES and not self.transport.is_closing():
            self.send_400_response("The URL and headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._held -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()
