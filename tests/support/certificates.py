"""A throwaway certificate authority."""

import trustme


def issue(folder, *names):
    """Writes `ca.crt`, `tls.crt` and `tls.key`, and returns them as the services' settings."""
    folder.mkdir(parents=True, exist_ok=True)
    authority = trustme.CA()
    certificate = authority.issue_cert(*names)
    files = {
        "tls_ca": ("ca.crt", authority.cert_pem),
        "tls_certificate": ("tls.crt", certificate.cert_chain_pems[0]),
        "tls_key": ("tls.key", certificate.private_key_pem),
    }
    for name, pem in files.values():
        pem.write_to_path(folder / name)
    return {setting: folder / name for setting, (name, _) in files.items()}
