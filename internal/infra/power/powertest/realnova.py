"""Serves Nova's real API on loopback, over SQLite, and prints its address.

No compute service listens to what the API casts. Calls below /rig/ write to the database what one would.
The arguments are the folder that Debian's packages are unpacked in, and the address of a stub for Neutron.
"""

import json
import os
import sys
import uuid
from wsgiref import simple_server

import nova.monkey_patch  # noqa: F401, has to precede the rest of Nova
from nova import conf, config, context, objects
from nova.api import wsgi
from nova.db import migration
from nova.network import model
from oslo_log import log
from oslo_utils import timeutils

ROOT, NEUTRON = sys.argv[1:]
HERE = os.getcwd()
DATABASE = f"sqlite:///{HERE}/cell.db"
OWNER = {"user_id": "dummy", "project_id": "dummy"}

VM_STATES = {"BUILD": "building", "RESCUE": "rescued", "SHUTOFF": "stopped", "SOFT_DELETED": "soft-delete"}
OUTCOMES = {
    "powering-on": ("active", 1),
    "unshelving": ("active", 1),
    "powering-off": ("stopped", 4),
    "soft-deleting": ("soft-delete", 4),
}

with open("nova.conf", "w") as file:
    file.write(f"""[DEFAULT]
transport_url = fake:/
state_path = {HERE}
my_ip = 127.0.0.1
service_down_time = 86400
[api]
max_limit = 10
[api_database]
connection = sqlite:///{HERE}/api.db
sqlite_synchronous = false
[database]
connection = {DATABASE}
sqlite_synchronous = false
[neutron]
auth_type = none
endpoint_override = {NEUTRON}
[wsgi]
api_paste_config = {HERE}/paste.ini
""")

with open(f"{ROOT}/usr/share/nova-common/api-paste.ini") as shipped, open("paste.ini", "w") as file:
    file.write(shipped.read().replace(" authtoken ", " "))

objects.register_all()
config.parse_args(["nova", "--config-dir", HERE], default_config_files=[])
log.setup(conf.CONF, "nova")
migration.db_sync(database="api")
migration.db_sync(database="main")

admin = context.get_admin_context()
cell = objects.CellMapping(admin, uuid=str(uuid.uuid4()), name="cell", transport_url="fake:/", database_connection=DATABASE)
cell.create()
flavor = objects.Flavor(admin, name="small", flavorid="1", memory_mb=512, vcpus=1, root_gb=1)
flavor.create()
# Without a compute service that seems to be up, the API would delete a server by itself.
objects.Service(admin, host="host", binary="nova-compute", topic="compute", report_count=0).create()


def create(id, Status, Task, Power, **_):
    objects.Instance(
        admin, uuid=id, display_name=id, host="host", node="host", image_ref="", launched_at=timeutils.utcnow(),
        vm_state=VM_STATES.get(Status, Status.lower()), task_state=Task or None, power_state=Power,
        flavor=flavor, instance_type_id=flavor.id, vcpus=1, memory_mb=512,
        info_cache=objects.InstanceInfoCache(network_info=model.NetworkInfo()), **OWNER,
    ).create()
    objects.InstanceMapping(admin, instance_uuid=id, cell_mapping=cell, **OWNER).create()
    objects.RequestSpec(admin, instance_uuid=id, flavor=flavor, availability_zone=None, **OWNER).create()


def settle():
    busy = {"deleted": False, "soft_deleted": True, "task_state": ["deleting", *OUTCOMES]}

    for instance in objects.InstanceList.get_by_filters(admin, busy):
        if instance.task_state == "deleting":
            instance.destroy()
        else:
            instance.vm_state, instance.power_state = OUTCOMES[instance.task_state]
            instance.task_state = None
            instance.save()


def delete_softly():
    conf.CONF.set_override("reclaim_instance_interval", 86400)


RIG = {"/rig/create": create, "/rig/settle": settle, "/rig/delete-softly": delete_softly}
api = wsgi.Loader().load_app("osapi_compute")


def serve(environ, respond):
    if environ["PATH_INFO"] not in RIG:
        # What Keystone's middleware adds for a valid token: here, of a member of the project who is no admin.
        environ.update(HTTP_X_USER_ID=OWNER["user_id"], HTTP_X_PROJECT_ID=OWNER["project_id"], HTTP_X_ROLES="member,reader")
        return api(environ, respond)

    RIG[environ["PATH_INFO"]](**json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))))
    respond("204 No Content", [])
    return []


server = simple_server.make_server("127.0.0.1", 0, serve)
print(f"Running on http://127.0.0.1:{server.server_port}")
server.serve_forever()
