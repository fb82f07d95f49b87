-- A CRC-32 of the record's kind, key and value. Garbage collection adds it to older records.
ALTER TABLE records ADD COLUMN checksum INTEGER;
