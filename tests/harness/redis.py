"""A throwaway Redis."""

import redis

from tests.harness.process import Process
from tests.harness.programs import require


class Redis(Process):
    """Takes extra arguments, as in `Redis("--maxmemory", "5mb")`, and keeps nothing unless told to SAVE.

    `config` is the text of a configuration file, which a Sentinel needs:
    `Redis("--sentinel", config="sentinel monitor ...")`.
    """

    def __init__(self, *arguments, config="", program="redis-server"):
        self.program = require(program)
        super().__init__()
        self.arguments = arguments
        self.config = self.folder / "redis.conf"
        self.config.write_text(f'bind 127.0.0.1\nport {self.port}\nsave ""\n{config}\n')

    def command(self):
        return [self.program, self.config, *self.arguments]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def call(self, *words):
        """Run one command, such as `call("FLUSHALL")` or `call("INFO")["used_memory"]`."""
        with self._client() as client:
            return client.execute_command(*words)

    def call_together(self, *commands):
        """Run these lists of words as one transaction, so that no server's command comes between them."""
        with self._client() as client, client.pipeline() as transaction:
            for words in commands:
                transaction.execute_command(*words)
            return transaction.execute()

    def _client(self):
        return redis.Redis.from_url(self.url, decode_responses=True, socket_timeout=30)
