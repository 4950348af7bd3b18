// The script of the public pages, which also work without it.
// It adds Copy buttons, and a button that checks the snapshot's signature in the browser.

// Returns a value's canonical JSON (RFC 8785). This is enough for a snapshot, which has no floats and only ASCII keys.
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`);
  return `{${members.join(",")}}`;
}

// Counts the colons outside strings. Parsing drops a duplicate key, so the count shows whether there was one.
const countColons = (json) => json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, "").split(":").length;

// Fetches and parses the JSON that the link with this id points to.
async function fetchLinkedJson(id) {
  const response = await fetch(document.getElementById(id).href);
  if (!response.ok) throw new Error(`The site answered ${response.status} for its ${id}.`);
  const text = await response.text();
  const value = JSON.parse(text);
  if (countColons(text) !== countColons(JSON.stringify(value))) throw new Error(`A name is given twice in the ${id}.`);
  return value;
}

// Returns a sentence if the site's key signed the snapshot that this page names. Otherwise throws an error that says why not.
async function verify(pageDigest) {
  if (!crypto.subtle) throw new Error("A browser checks signatures only over HTTPS. Use the command below.");
  const [{ signature, snapshot }, { keys }] = await Promise.all([fetchLinkedJson("snapshot"), fetchLinkedJson("keys")]);
  const decode = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const content = new TextEncoder().encode(canonical(snapshot));
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
  const digest = [...hash].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  if (digest !== signature.digest) throw new Error("The snapshot was changed after it was signed.");
  if (digest !== pageDigest) throw new Error("The snapshot is not the one that this page names.");
  const key = keys.find((candidate) => candidate.key_id === signature.key_id);
  if (!key) throw new Error("The snapshot's key is not among the site's.");
  const verifier = await crypto.subtle.importKey("raw", decode(key.public_key), "Ed25519", false, ["verify"]).catch(() => {
    throw new Error("This browser cannot check Ed25519 signatures. Use the command below.");
  });
  if (!(await crypto.subtle.verify("Ed25519", verifier, decode(signature.value), content))) {
    throw new Error("The signature was not made for this snapshot by the site's key.");
  }
  return `The snapshot ${digest.slice(0, 12)}… is signed by the site's ${key.retired ? "retired " : ""}key ${key.key_id}.`;
}

const verifyButton = document.getElementById("check");
if (verifyButton) {
  const verdict = document.getElementById("verdict");
  const showVerdict = (className, textContent) => Object.assign(verdict, { className, textContent });
  verifyButton.hidden = false;
  verifyButton.addEventListener("click", () => {
    showVerdict("", "Checking…");
    verify(verifyButton.dataset.digest).then(
      (sentence) => showVerdict("good", `Verified. ${sentence}`),
      (error) => showVerdict("bad", `Not verified. ${error.message}`),
    );
  });
}

for (const snippet of document.querySelectorAll(".snippet")) {
  const button = Object.assign(document.createElement("button"), { className: "quiet", textContent: "Copy" });
  const text = snippet.querySelector("pre");
  button.setAttribute("aria-label", `Copy ${snippet.dataset.name}`);
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  snippet.append(button);
}
