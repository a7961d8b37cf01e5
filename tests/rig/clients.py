"""What each agent's real client needs in order to run against the mock API."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Env = dict[str, str]
API_KEY = "dummy-key-for-the-mock"
PORT = 18080  # the network namespace is empty, so it is free
URL = f"http://127.0.0.1:{PORT}"


@dataclass(frozen=True)
class Client:
    program: str
    ready: str  # what its screen shows once it takes a prompt
    env: Callable[[Json], Env]  # from the scenario
    prepare: Callable[[Path, Path, Env], None] = lambda home, project, env: None
    # npm puts a Node launcher in front of some. A signal goes to these, counted from the launcher.
    signalled: tuple[int, ...] = (0,)


def merge_into(file: Path, change: Callable[[Json], object]) -> None:
    state = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    change(state)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(state), encoding="utf-8")


def claude_env(_: Json) -> Env:
    return {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": API_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
    }


def prepare_claude(home: Path, project: Path, env: Env) -> None:
    def skip_onboarding(state: Json) -> None:
        state["hasCompletedOnboarding"] = True
        state["customApiKeyResponses"] = {"approved": [API_KEY[-20:]], "rejected": []}
        state.setdefault("projects", {}).setdefault(str(project), {})["hasTrustDialogAccepted"] = True

    env["CLAUDE_CODE_TMPDIR"] = env["TMPDIR"]
    merge_into(Path(env.get("CLAUDE_CONFIG_DIR", home)) / ".claude.json", skip_onboarding)


def prepare_codex(home: Path, project: Path, env: Env) -> None:
    config = Path(env.get("CODEX_HOME", home / ".codex")) / "config.toml"
    old = config.read_text(encoding="utf-8") if config.exists() else ""
    if "[model_providers.mock]" not in old:
        head = 'model_provider = "mock"\ncheck_for_update_on_startup = false\n'
        provider = f'[model_providers.mock]\nname = "Mock"\nbase_url = "{URL}/v1"\nenv_key = "MOCK_API_KEY"\n'
        trust = f'[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n'
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(f"{head}{old}\n{provider}\n{trust}", encoding="utf-8")


def copilot_env(_: Json) -> Env:
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": URL,
        "COPILOT_PROVIDER_API_KEY": API_KEY,
        "COPILOT_MODEL": "claude-sonnet-4.5",
    }


def prepare_copilot(home: Path, project: Path, env: Env) -> None:
    config = Path(env.get("COPILOT_HOME", home / ".copilot")) / "config.json"
    if not config.exists():  # the client saves it with comments
        merge_into(config, lambda state: state.update(trustedFolders=[str(project)]))


def gemini_env(_: Json) -> Env:
    return {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": API_KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}


def prepare_gemini(home: Path, project: Path, env: Env) -> None:
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "model": {"name": "gemini-2.5-pro"},  # a fixed model, so that no routing request is made
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    file = Path(env.get("GEMINI_CLI_HOME", home)) / ".gemini/settings.json"
    merge_into(file, lambda state: state.update(settings | state))


def opencode_env(scenario: Json) -> Env:
    model = "anthropic/claude-sonnet-4-5"
    provider = {"anthropic": {"options": {"baseURL": f"{URL}/v1"}}}
    config = {"model": model, "small_model": model, "provider": provider, "share": "disabled"}
    return {
        "ANTHROPIC_API_KEY": API_KEY,
        "OPENCODE_CONFIG_CONTENT": json.dumps(config | scenario.get("config", {})),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",  # else plugins wait for a package install that cannot succeed
    }


CLIENTS = {
    "claude-code": Client("claude", r"(?m)^[❯>]\s", claude_env, prepare_claude),
    "codex": Client("codex", r"(?i:gpt).* · .*project", lambda _: {"MOCK_API_KEY": API_KEY}, prepare_codex, (1,)),
    "copilot": Client("copilot", r"(?m)^\s*❯", copilot_env, prepare_copilot, (1,)),
    "gemini": Client("gemini", "Type your message", gemini_env, prepare_gemini, (0, 1)),
    "opencode": Client("opencode", "Ask anything", opencode_env),
}


def agents_in(scenario: Json, path: Path) -> list[str]:
    """The scenario's own agent, by its `agent` or its folder, and then any that a step names."""
    own = scenario.get("agent", path.parent.name if path.parent.name in CLIENTS else "claude-code")
    return list(dict.fromkeys([own, *(step["agent"] for step in scenario["steps"] if "agent" in step)]))
