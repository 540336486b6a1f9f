//! The ways to spell a read or a write other than the plain ten bytes.

choices! {
    /// A CDB's length in bytes, or ten bytes with the FUA bit.
    #[derive(Copy, Eq)]
    CdbForm {
        Six,
        Twelve,
        Sixteen,
        Forced,
    }
}

/// What turns the opcode of a READ into that of the WRITE of the same length.
const WRITE_BIT: u8 = 0x02;
const FORCE_UNIT_ACCESS: u8 = 0x08;

impl CdbForm {
    /// `None` if the form has no room for these numbers.
    pub(super) fn cdb(self, lba: u32, blocks: u16, is_write: bool) -> Option<Vec<u8>> {
        let (address, count) = (lba.to_be_bytes(), u32::from(blocks).to_be_bytes());
        let mut cdb = match self {
            Self::Six if lba >= 1 << 21 || !(1..=256).contains(&blocks) => return None,
            // A count of 0 means 256 here.
            Self::Six => [&[0x08], &address[1..], &count[3..]].concat(),
            Self::Twelve => [&[0xa8, 0][..], &address, &count].concat(),
            Self::Sixteen => [&[0x88, 0, 0, 0, 0, 0][..], &address, &count].concat(),
            Self::Forced => [&[0x28, FORCE_UNIT_ACCESS][..], &address, &[0], &count[2..]].concat(),
        };
        if is_write {
            cdb[0] |= WRITE_BIT;
        }
        Some(cdb)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_has_its_fields_where_sbc_puts_them() {
        let write = |form: CdbForm| form.cdb(0x01_0203, 256, true).unwrap();
        assert_eq!(write(CdbForm::Six), [0x0a, 1, 2, 3, 0]);
        assert_eq!(write(CdbForm::Forced), [0x2a, 8, 0, 1, 2, 3, 0, 1, 0]);
        assert_eq!(write(CdbForm::Twelve), [0xaa, 0, 0, 1, 2, 3, 0, 0, 1, 0]);
        assert_eq!(write(CdbForm::Sixteen), [0x8a, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 1, 0]);
        assert_eq!(CdbForm::Six.cdb(0, 1, false).unwrap(), [0x08, 0, 0, 0, 1]);
    }

    #[test]
    fn six_bytes_never_name_other_blocks_than_were_meant() {
        for (lba, blocks) in [(0, 0), (0, 257), (1 << 21, 1)] {
            assert_eq!(CdbForm::Six.cdb(lba, blocks, true), None);
        }
    }
}
