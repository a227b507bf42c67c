"""Stands in for a kubelet: runs a pod's container under bubblewrap, with the settings of its manifest."""

import ctypes
import json
import tempfile
from pathlib import Path

SECCOMP_ACTIONS = {"SCMP_ACT_ALLOW": 0x7FFF0000, "SCMP_ACT_ERRNO": 0x00050000}


def compile_seccomp(profile, file):
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(SECCOMP_ACTIONS[profile["defaultAction"]]))
    for rule in profile["syscalls"]:
        for name in rule["names"]:
            number = library.seccomp_syscall_resolve_name(name.encode())
            action = SECCOMP_ACTIONS[rule["action"]] | rule["errnoRet"]
            assert library.seccomp_rule_add(context, action, number, 0) == 0, name
    assert library.seccomp_export_bpf(context, file.fileno()) == 0
    file.seek(0)


def project_files(folder, files):
    """As the kubelet lays out a ConfigMap or a Secret: links into a folder behind another link."""
    (folder / "..1").mkdir()
    (folder / "..data").symlink_to("..1")
    for name, content in files.items():
        (folder / "..1" / name).write_text(content)
        (folder / name).symlink_to(f"..data/{name}")


def run_pod(box, spec, index, config_map, secret, **options):
    """Returns the finished process and its termination message. The image is this machine's /usr."""
    [container] = spec["containers"]
    node = Path(tempfile.mkdtemp(dir=box.root))
    message = box.write(node / "message", "")
    user = spec["securityContext"]
    flags = f"""--unshare-user --uid {user["runAsUser"]} --gid {user["runAsGroup"]} --cap-drop ALL
        --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup
        --as-pid-1 --die-with-parent --proc /proc --dev /dev
        --bind {message} {container["terminationMessagePath"]} --ro-bind {box.program} /opt/bin/cofferdam
        --chdir {container["workingDir"]} --clearenv --setenv PATH /opt/bin:/usr/bin:/bin
        --setenv JOB_COMPLETION_INDEX {index} --setenv KUBERNETES_SERVICE_HOST 10.96.0.1""".split()
    for path in map(Path, ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64")):
        flags += ["--symlink", path.readlink(), path] if path.is_symlink() else ["--ro-bind-try", path, path]
    flags += ["--dir", "/run", "--symlink", "../run", "/var/run"]
    for variable in container["env"]:
        flags += ["--setenv", variable["name"], variable["value"]]
    for mount in container["volumeMounts"]:
        [volume] = [volume for volume in spec["volumes"] if volume["name"] == mount["name"]]
        folder = node / mount["name"]
        if "persistentVolumeClaim" in volume:
            folder = box.root / volume["persistentVolumeClaim"]["claimName"]
        folder.mkdir(exist_ok=True)
        if "configMap" in volume:
            project_files(folder, config_map["data"])
        if "secret" in volume:
            project_files(folder, {item["path"]: secret[item["key"]] for item in volume["secret"]["items"]})
        flags += ["--ro-bind" if mount.get("readOnly") else "--bind", folder, mount["mountPath"]]
    with tempfile.TemporaryFile() as program:
        compile_seccomp(json.loads(box.cli("kube", "seccomp").stdout), program)
        flags += ["--remount-ro", "/", "--seccomp", str(program.fileno())]
        done = box.host("bwrap", *flags, *container["command"], pass_fds=[program.fileno()], **options)
    return done, message.read_text()
