# `nix run .#NAME -- ARGUMENTS`: every file in experiments/, and the commands used most.
{
  pkgs,
  pqshake,
  source,
}:
let
  inherit (pkgs) lib;

  app = name: description: script: {
    type = "app";
    program = "${pkgs.writeShellScript name script}";
    meta = { inherit description; };
  };
  command =
    package: name: description: words:
    app name description ''exec ${lib.getExe package} ${words} "$@"'';
  full = pqshake.override { full = true; };

  # The linters and test runners write beside the source, so they get a copy.
  test =
    package: description: words:
    app "test" description ''
      set -eu
      export PATH=${lib.makeBinPath package.tools.develop.packages}:$PATH
      export PQSHAKE_STACK=${package.environment.PQSHAKE_STACK}
      export FONTCONFIG_FILE=${package.environment.FONTCONFIG_FILE}
      # The user's own R packages would come before the flake's.
      export R_LIBS= R_LIBS_USER=/dev/null R_ENVIRON_USER=/dev/null
      copy=$(mktemp -d)
      trap 'rm -rf "$copy"' EXIT
      # Root could write Python's compiled files into the store.
      export PYTHONPYCACHEPREFIX=$copy/compiled
      cp -r ${source} "$copy/pqshake"
      chmod -R u+w "$copy"
      bash "$copy/pqshake/scripts/test" ${words} "$@"
    '';

  needFull = [
    "ikev2"
    "protocols"
    "ssh"
    "stacks"
  ];
  files = builtins.filter (lib.hasSuffix ".toml") (builtins.attrNames (builtins.readDir ../experiments));
  experiment =
    file:
    let
      name = lib.removeSuffix ".toml" file;
      package = if builtins.elem name needFull then full else pqshake;
    in
    lib.nameValuePair "experiment-${name}" (
      command package "experiment-${name}" "Run the experiment ${name}" "run ${name}"
    );
in
builtins.listToAttrs (map experiment files)
// {
  default = command pqshake "pqshake" "The pqshake command" "";
  report = command pqshake "report" "Render the report of stored results" "report";

  full = command full "pqshake" "The pqshake command, with every stack" "";
  test = test pqshake "Lint, check types and run the tests" "";
  test-all = test full "The same, with the optional stacks and signature families" "--all";
}
