"""The fields that the driver uses, by their numbers in CSI 1 and in the kubelet's registration."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_FIELDS = {
    "Empty": [],
    "Entry": [(1, "key", "string"), (2, "value", "string")],
    "Capability": [(1, "block", "Empty")],
    "Rpc": [(1, "type", "int32")],
    "NodeCapability": [(1, "rpc", "Rpc")],
    "PluginInfo": [
        *((1, "type", "string"), (2, "name", "string"), (3, "endpoint", "string")),
        (4, "supported_versions", "string[]"),
    ],
    "NodeInfo": [(1, "node_id", "string")],
    "NodeCapabilities": [(1, "capabilities", "NodeCapability[]")],
    "Stage": [
        *((1, "volume_id", "string"), (3, "staging_path", "string")),
        *((4, "capability", "Capability"), (6, "context", "Entry[]")),
    ],
    "Publish": [
        *((1, "volume_id", "string"), (3, "staging_path", "string"), (4, "path", "string")),
        *((5, "capability", "Capability"), (8, "context", "Entry[]")),
    ],
    "Undo": [(1, "volume_id", "string"), (2, "path", "string")],
    "Expand": [(1, "volume_id", "string"), (2, "path", "string"), (4, "staging_path", "string")],
}


def _classes():
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="csi.proto", syntax="proto3")
    for name, fields in _FIELDS.items():
        message = file.message_type.add(name=name)
        for number, field_name, spelt in fields:
            label = field.LABEL_REPEATED if spelt.endswith("[]") else field.LABEL_OPTIONAL
            kind = spelt.removesuffix("[]")
            typed = (
                {"type_name": f".{kind}"} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
            )
            message.field.add(name=field_name, number=number, label=label, **typed)
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(it)
        for name, it in described.message_types_by_name.items()
    }


MESSAGES = _classes()
