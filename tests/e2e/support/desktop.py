"""A session bus of the test's own, with a server of desktop notifications on it."""

import queue
import shutil
import subprocess
import threading

import pytest

BUS = """<busconfig><listen>unix:path={}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""
NAME = "org.freedesktop.Notifications"


class Desktop:
    """`shown` gets (id, body, actions) for each notification, and `closed` the id of each that goes."""

    def __init__(self, box):
        self.jeepney = pytest.importorskip("jeepney")
        blocking = pytest.importorskip("jeepney.io.blocking")
        if not (shutil.which("dbus-daemon") and shutil.which("notify-send")):
            pytest.skip("dbus-daemon and notify-send are not installed")
        config = box.write(box.root / "bus.xml", BUS.format(box.root / "bus"))
        command = ["dbus-daemon", f"--config-file={config}", "--print-address"]
        box.started.append(subprocess.Popen(command, **box.popen_options()))
        address = box.env["DBUS_SESSION_BUS_ADDRESS"] = box.started[-1].stdout.readline().strip()
        self.bus = blocking.open_dbus_connection(address)
        self.bus.send_and_get_reply(self.jeepney.message_bus.RequestName(NAME))
        self.shown, self.closed = queue.Queue(), queue.Queue()
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        number = 0
        while True:
            try:
                call = self.bus.receive()
            except OSError:
                return
            if call.header.message_type != self.jeepney.MessageType.method_call:
                continue
            member = call.header.fields[self.jeepney.HeaderFields.member]
            number += member == "Notify"
            reply = {
                "GetServerInformation": ("ssss", ("test", "test", "1", "1.2")),
                "GetCapabilities": ("as", (["actions", "body", "body-markup"],)),
                "Notify": ("u", (number,)),
            }.get(member, ())
            self.bus.send(self.jeepney.new_method_return(call, *reply))
            if member == "Notify":
                self.shown.put((number, call.body[4], call.body[5][::2]))
            elif member == "CloseNotification":
                self.announce("NotificationClosed", "uu", call.body[0], 3)
                self.closed.put(call.body[0])

    def announce(self, name, signature, *values):
        source = self.jeepney.DBusAddress("/org/freedesktop/Notifications", interface=NAME)
        self.bus.send(self.jeepney.new_signal(source, name, signature, values))

    def press(self, number, action):
        self.announce("ActionInvoked", "us", number, action)
