//! `--glue`, against moto's Glue on loopback.

use std::process::Stdio;

use super::engines::in_engines;
use crate::support::{Running, Sandbox, free_port, lake_python, wait_for_port};

#[test]
#[ignore = "needs Python with moto and pyiceberg"]
fn the_glue_entry_follows_each_commit() {
    let sandbox = Sandbox::new();
    let (mut moto, port) = (sandbox.program(lake_python()), free_port());
    moto.args([
        "-m",
        "moto.server",
        "-H",
        "127.0.0.1",
        "-p",
        &port.to_string(),
    ]);
    let _moto = Running::of(moto.stdout(Stdio::null()).stderr(Stdio::null()));
    wait_for_port(port);
    let endpoint = format!("http://127.0.0.1:{port}");
    let urlake = |arguments: &str| {
        let variable = format!("AWS_ENDPOINT_URL_GLUE={endpoint}");
        sandbox.shell(&format!("{variable} urlake {arguments}"))
    };
    let with_glue = |lines: &str| {
        let start = format!(
            "import boto3\nglue = boto3.client('glue', 'us-east-1', endpoint_url='{endpoint}')\n\
             entry = lambda: glue.get_table(DatabaseName='lake', Name='d')['Table']\n"
        );
        in_engines(&sandbox, &(start + lines))
    };

    let create = "run -o d --table-format iceberg --hash-by id --glue Lake.d -c 'SELECT 1 AS id'";
    urlake(create).exits(1, &["there is no database lake"]);
    assert!(!sandbox.path("d").exists());
    with_glue("glue.create_database(DatabaseInput={'Name': 'lake'})");
    urlake(create).ok();
    urlake("run -o d --mode append -c 'SELECT 2 AS id, [1.5] AS more'").ok();
    urlake("run -t d=d -c 'DELETE FROM d WHERE id = 1'").ok();
    urlake(&create.replace("-o d", "-o other")).exits(1, &["lake.d", "another table"]);
    let athena = urlake("ddl d --dialect athena").ok();
    assert!(
        athena.ends_with("SELECT * FROM \"lake\".\"d\" LIMIT 10;\n"),
        "{athena}"
    );
    let printed = with_glue(
        "
from pyiceberg.catalog.glue import GlueCatalog
print(GlueCatalog('c', client=glue).load_table('lake.d').scan().to_arrow().to_pylist())
print(entry()['VersionId'], [column['Type'] for column in entry()['StorageDescriptor']['Columns']])
glue.delete_table(DatabaseName='lake', Name='d')",
    );
    assert_eq!(
        printed,
        "[{'id': 2, 'more': [1.5]}]\n3 ['bigint', 'array<double>']\n"
    );

    urlake("repair d").ok();
    let printed = with_glue(
        "
print(os.path.basename(entry()['Parameters']['metadata_location']))
theirs = entry()['Parameters']['metadata_location'].replace('v3.', '00004-9f2c.')
glue.update_table(DatabaseName='lake', TableInput={'Name': 'd', 'Parameters': {'metadata_location': theirs}})",
    );
    assert_eq!(printed, "v3.metadata.json\n");
    urlake("run -t d=d -c 'DELETE FROM d'").exits(1, &["another engine", "00004-9f2c"]);
    urlake("repair d --glue none").ok();
    sandbox.run("-t d=d", "DELETE FROM d").ok();
}
