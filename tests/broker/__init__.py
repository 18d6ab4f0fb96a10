"""Every script, through `Broker`, on fakeredis and on Redis."""
