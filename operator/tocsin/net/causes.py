"""Why a network call failed, in words that are safe to show. A library's own message can quote a URL's password."""

import os
import socket
import ssl

CLOSED = "the connection was closed"

_DEEPEST = 10


def network_cause(error: BaseException) -> str | None:
    """None if it is no network error. Looks beneath the errors that a client wraps around one."""
    chain, found = [error], None
    while len(chain) < _DEEPEST and (beneath := chain[-1].__cause__ or chain[-1].__context__):
        chain.append(beneath)
    # A wrapper may copy the number of a TLS or look-up error, which is no errno, so those go first.
    for cause in sorted(chain, key=lambda one: not isinstance(one, ssl.SSLError | socket.gaierror)):
        match cause:
            case ssl.SSLCertVerificationError():
                return f"its certificate is not trusted ({getattr(cause, 'verify_message', 'invalid').rstrip('.')})"
            case ssl.SSLError():
                return f"TLS failed ({getattr(cause, 'reason', None) or type(cause).__name__})"
            case socket.gaierror():
                return "the host name does not resolve"
            case TimeoutError():
                return "no answer in time"
            case OSError(errno=int(number)):
                return os.strerror(number).lower()
            case OSError() if "Connect call failed" in str(cause):
                return "none of the host's addresses took the connection"
            case ConnectionError() | EOFError():
                found = CLOSED
    return found
