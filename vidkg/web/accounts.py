"""Which of this machine's accounts is at the other end of a loopback connection."""

import ipaddress
import os
import socket
import struct
import sys

Address = tuple[str, int]

# Of Linux's sock_diag(7): a netlink header, then inet_diag_req_v2.
_SOCK_DIAG, _BY_FAMILY, _REQUEST, _ANY = 4, 20, 1, 0xFFFFFFFF
_HEADER, _QUESTION, _ENDS = struct.Struct("IHH8x"), struct.Struct("BB2xI"), "!HH16s16s4xII"
_UID_AT = 80


def is_another_account(client: Address, server: Address) -> bool:
    """Root is none: it can read the library anyway. False where the system does not say."""
    if sys.platform != "linux":
        return False
    source, target = (ipaddress.ip_address(each[0]) for each in (client, server))
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    body = _QUESTION.pack(family, socket.IPPROTO_TCP, _ANY)
    body += struct.pack(_ENDS, client[1], server[1], source.packed, target.packed, _ANY, _ANY)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(body), _BY_FAMILY, _REQUEST) + body)
            reply = kernel.recv(4096)
    except OSError:
        return False
    is_found = _HEADER.unpack_from(reply)[1] == _BY_FAMILY
    return is_found and struct.unpack_from("I", reply, _UID_AT)[0] not in (0, os.geteuid())
