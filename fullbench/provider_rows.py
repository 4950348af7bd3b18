"""The one list of model providers. Settings, keys, the catalogue, drafting and the gateway all read it.

Each row's name is also that of its module in `sandboxes.providers`.
"""

from typing import NamedTuple


class ProviderRow(NamedTuple):
    """The facts about a provider that code outside the gateway needs."""

    title: str
    # What its keys start with. Such a key is never sent to another provider.
    key_prefixes: tuple[str, ...] = ()
    # The client and the model that are suggested to someone who has its key. Only a public provider has them.
    client: str = ""
    model: str = ""

    @property
    def is_public(self) -> bool:
        """True if published runs may use it."""
        return bool(self.model)


# The preferred provider for drafting comes first.
PROVIDER_ROWS = {
    "anthropic": ProviderRow("Anthropic", ("sk-ant-",), "claude-code", "claude-sonnet-5-5"),
    "openai": ProviderRow("OpenAI", ("sk-proj-", "sk-svcacct-"), "codex", "gpt-6.2-sol"),
    "openrouter": ProviderRow("OpenRouter", ("sk-or-",), "opencode", "google/gemini-4-argon"),
    "google": ProviderRow("Google", ("AIza",), "gemini-cli", "gemini-4-argon"),
    "copilot": ProviderRow("GitHub Copilot"),
    "bedrock": ProviderRow("Amazon Bedrock"),
    "azure": ProviderRow("Azure OpenAI"),
}
PUBLIC_ROWS = {name: row for name, row in PROVIDER_ROWS.items() if row.is_public}
