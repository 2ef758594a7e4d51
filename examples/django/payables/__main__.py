"""python3 -m payables serve | colleagues"""

import os
import sys
import threading
from wsgiref.simple_server import make_server

from django.core.management import call_command
from django.core.wsgi import get_wsgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "payables.settings"
application = get_wsgi_application()

# Models can be imported only once Django is set up.
from django.contrib.auth.models import User
from rest_framework.authtoken.models import Token

from . import colleagues
from .models import Vendor


def serve():
    """Fills an empty database, prints its address, and serves until standard input ends."""
    call_command("migrate", run_syncdb=True, verbosity=0)
    robot, ana, _, _ = [User.objects.create_user(name) for name in ["countersign", "ana", "ben", "chloe"]]
    Token.objects.create(user=robot, key=os.environ["PAYABLES_TOKEN"])
    for n in range(1, 41):
        vendor = Vendor.objects.create(updated_by=ana, code=f"V-{n:03}", name=f"Supplier {n}")
        vendor.accounts.create(iban=f"DE00{n:018}", label="Main")
    server = make_server("127.0.0.1", 0, application)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()


{"serve": serve, "colleagues": colleagues.work}[sys.argv[1]]()
