"""gRPC plumbing around the stubs in `pbig.v1`: the codec, clients and server."""
