#!/bin/sh
# sign-report.sh SSH_KEY TIMESTAMP_URL [FLAGS OF tfhist report]
# Writes a report and the journal's head, signs both, and has the signature timestamped by RFC 3161.
set -eu
key=$1 authority=$2
shift 2
tfhist report -o report.html "$@"
tfhist sql --format csv 'SELECT hash FROM v1_journal ORDER BY entry DESC LIMIT 1' | tail -n 1 > journal-head
sha256sum report.html journal-head > manifest
ssh-keygen -Y sign -n tfhist -f "$key" < manifest > manifest.sig
openssl ts -query -data manifest.sig -sha256 -cert |
  curl -fsS -H 'Content-Type: application/timestamp-query' --data-binary @- -o manifest.tsr "$authority"
