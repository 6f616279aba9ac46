"""Puts TLS in front of a loopback port. Prints its own port, and ends with its input."""

import asyncio
import ssl
import sys


async def pump(source, sink):
    while data := await source.read(65536):
        sink.write(data)
    sink.close()


async def serve(from_client, to_client):
    from_server, to_server = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
    both_ways = pump(from_client, to_server), pump(from_server, to_client)
    await asyncio.gather(*both_ways, return_exceptions=True)


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
