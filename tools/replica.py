"""Makes one MariaDB or MySQL server a replica of another."""

from tools.mysql import Server, run_sql


def point_at(replica: Server, primary: Server) -> None:
    """By GTIDs. START REPLICA is left to the caller."""
    if replica.flavour == "mariadb":
        command, role, by_gtids = "CHANGE MASTER", "MASTER", "MASTER_USE_GTID = slave_pos"
    else:
        command, role, by_gtids = "CHANGE REPLICATION SOURCE", "SOURCE", "SOURCE_AUTO_POSITION = 1"
    address = f"{role}_HOST = '127.0.0.1', {role}_PORT = {primary.port}, {role}_USER = 'root'"
    run_sql(replica.url(), f"{command} TO {address}, {by_gtids}")
