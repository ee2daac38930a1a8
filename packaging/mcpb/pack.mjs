// Packs an MCP bundle for each binary that goreleaser built, and adds it to dist/checksums.txt.
// From the repository's root:
//
//   goreleaser release --snapshot --clean && node packaging/mcpb/pack.mjs
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const packer = "@anthropic-ai/mcpb@2.1.2";
const checksums = "dist/checksums.txt";

const readJSON = (file) => JSON.parse(fs.readFileSync(file, "utf8"));
const { version } = readJSON("dist/metadata.json");

function pack(binary, bundle) {
  const manifest = readJSON(new URL("manifest.json", import.meta.url));
  const entry = `server/${path.basename(binary.path)}`;
  manifest.version = version;
  manifest.server.entry_point = entry;
  manifest.server.mcp_config.command = "${__dirname}/" + entry;
  manifest.compatibility.platforms = [binary.goos === "windows" ? "win32" : binary.goos];

  const stage = fs.mkdtempSync(path.join(os.tmpdir(), "colab-exec-"));
  try {
    fs.writeFileSync(path.join(stage, "manifest.json"), JSON.stringify(manifest, null, 2));
    fs.cpSync(binary.path, path.join(stage, entry));
    fs.cpSync("LICENSE", path.join(stage, "LICENSE"));
    execFileSync("npx", ["--yes", packer, "pack", stage, bundle], { stdio: "inherit" }); // validates too
  } finally {
    fs.rmSync(stage, { recursive: true });
  }
}

const sums = fs.readFileSync(checksums, "utf8").split("\n").filter((line) => line && !line.endsWith(".mcpb"));
for (const binary of readJSON("dist/artifacts.json").filter((artifact) => artifact.type === "Binary")) {
  const name = `colab-exec_${version}_${binary.goos}_${binary.goarch}.mcpb`;
  const bundle = path.join("dist", name);
  pack(binary, bundle);
  sums.push(`${createHash("sha256").update(fs.readFileSync(bundle)).digest("hex")}  ${name}`);
}
fs.writeFileSync(checksums, sums.join("\n") + "\n");
