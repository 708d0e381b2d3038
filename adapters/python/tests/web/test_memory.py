"""An exchange holds both of its bodies, so it must not wait for the garbage collector."""

import gc
import io
import json
from contextlib import closing

from mcpwatch import McpWatchWSGI
from mcpwatch._exchange import Exchange
from support.engines import ScriptedEngine
from support.servers import call

ANSWER = b'{"jsonrpc":"2.0","id":1,"result":{}}'


def app(environ, start_response):
    start_response("200 OK", [("content-type", "application/json")])
    return [ANSWER]


def exchanges():
    return [each for each in gc.get_objects() if Exchange in type(each).__mro__]


def test_an_answered_exchange_is_freed_at_once(tmp_path):
    body = io.BytesIO(json.dumps(call("plain")).encode())
    environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/mcp", "wsgi.input": body, "wsgi.input_terminated": True}
    earlier = exchanges()
    gc.disable()
    try:
        with closing(McpWatchWSGI(app, engine=ScriptedEngine(tmp_path).command)) as guarded:
            assert list(guarded(environ, lambda *response: None)) == [ANSWER]
            assert [each for each in exchanges() if each not in earlier] == []
    finally:
        gc.enable()
