from tocsin.core.errors import MissingReference


class GivenSecrets(dict):
    """Secrets and ConfigMaps as {"NAME/KEY": value}; change an item to rotate it."""

    def read(self, ref):
        try:
            return self[f"{ref.name}/{ref.key}"]
        except KeyError:
            raise MissingReference(f"{ref.name} has no key {ref.key}") from None
