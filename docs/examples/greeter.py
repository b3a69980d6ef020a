import k8score
from k8score import Model, Object, ObjectMeta, Resource
from k8score.builtin import ConfigMap


class GreetingSpec(Model):
    name: str


class Greeting(Object):
    resource = Resource("example.watchbill.dev/v1", "Greeting", "greetings")
    spec: GreetingSpec


def setup(manager: k8score.Manager) -> None:
    async def reconcile(greeting: Greeting) -> None:
        if not greeting.deleting:
            metadata = ObjectMeta(name=greeting.metadata.name)
            card = ConfigMap(metadata=metadata, data={"text": f"Hello, {greeting.spec.name}"})
            await k8score.keep_child(manager, greeting, ConfigMap, card)

    cards = manager.cache(ConfigMap)
    manager.controller("greeting", manager.cache(Greeting), reconcile, owns=[cards])


@k8score.serve_command("greeter")
def serve(settings: k8score.Settings) -> None:
    k8score.run(settings, setup, [Greeting])


if __name__ == "__main__":
    serve()
