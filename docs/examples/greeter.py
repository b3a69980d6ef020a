import k8score
from k8score import Model, Object, ObjectMeta, Resource


class GreetingSpec(Model):
    name: str


class Greeting(Object):
    resource = Resource("example.watchbill.dev/v1", "Greeting", "greetings")
    spec: GreetingSpec


class ConfigMap(Object):
    resource = k8score.builtin.CONFIG_MAP
    data: dict[str, str] = {}


def setup(manager: k8score.Manager) -> None:
    cards = manager.cache(ConfigMap)

    async def reconcile(greeting: Greeting) -> None:
        wanted = {"text": f"Hello, {greeting.spec.name}"}
        card = cards.get(greeting.key)
        if not greeting.deleting and not (card and card.data == wanted):
            metadata = ObjectMeta(**greeting.key._asdict(), owner_references=(greeting.as_owner(),))
            await manager.client.apply(ConfigMap, ConfigMap(metadata=metadata, data=wanted))

    manager.controller("greeting", manager.cache(Greeting), reconcile, owns=[cards])


@k8score.serve_command("greeter")
def serve(settings: k8score.Settings) -> None:
    k8score.run(settings, setup, [Greeting])


if __name__ == "__main__":
    serve()
