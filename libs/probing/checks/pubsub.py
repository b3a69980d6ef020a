"""Takes the messages of a queue, for a test or a transform to judge."""

from probing import units
from probing.clients.queues.google import Subscription
from probing.clients.queues.inbox import Inbox, Source
from probing.clients.queues.kafka import Topic
from probing.clients.queues.nats import Subject
from probing.clients.queues.rabbitmq import RabbitQueue
from probing.clients.queues.sqs import SqsQueue
from probing.clients.stores import members
from probing.clients.stores.servers import Timed
from probing.probe import Context, Result, deadline
from probing.probe.fields import Open

SECONDS_BESIDES_WAITING = 50


class Pubsub(Timed):
    pubsub: Subscription | None = None
    sqs: SqsQueue | None = None
    kafka: Topic | None = None
    nats: Subject | None = None
    rabbitmq: RabbitQueue | None = None
    memory: Open | None = None
    """Refused: nothing could publish to it."""
    wait: str = "10s"
    """How long to listen."""

    @property
    def sources(self) -> list[Source]:
        return [it for it in (self.pubsub, self.sqs, self.kafka, self.nats, self.rabbitmq) if it]

    @property
    def target(self) -> str:
        return self.sources[0].target if self.sources else ""

    def validate(self) -> None:
        super().validate()
        if self.memory is not None:
            raise ValueError("memory is a queue inside this process, to which nothing publishes")
        if len(self.sources) != 1:
            raise ValueError("give one of pubsub, sqs, kafka, nats and rabbitmq")
        self.sources[0].validate()
        if not 0 < units.seconds(self.wait) < (self.timeout or float("inf")):
            raise ValueError("wait must be positive, and shorter than timeout")


async def probe(spec: Pubsub, context: Context, result: Result) -> None:
    [source], inbox = spec.sources, Inbox(seconds := units.seconds(spec.wait))
    await source.prepare()
    answered = False
    try:
        with members.guarded(context.policy):
            async with deadline(spec.timeout or seconds + SECONDS_BESIDES_WAITING):
                await source.pull(inbox, context)
        answered = True
    finally:
        if answered or inbox.messages:  # those have left the queue, even if the rest has failed
            result.data["results"] = {"messages": inbox.messages}
    if spec.mark_fail_on_empty and not inbox.messages:
        result.fail(f"no message came within {spec.wait}")
