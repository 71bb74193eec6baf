//! The languages of published models whose files do not list them.
//!
//! Each list has its codes between spaces. Those of tags are in the order of their tokens.

pub const M2M_100: &str = "\
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu \
    ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr \
    ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk \
    ur uz vi wo xh yi yo zh zu";

/// The models that Facebook sent to WMT21, which are otherwise like M2M-100.
pub const WMT21: &str = "en ha is ja cs ru zh de";

/// What follows the `_` is not always a region: `ar_AR` is Arabic, and `en_XX` is English.
pub const MBART_50: &str = "\
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT \
    lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL \
    hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN \
    th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI";

/// T5 was trained to translate from this language into [`T5_TARGETS`], and in no other direction.
pub const T5_SOURCE: &str = "en";
pub const T5_TARGETS: &str = "de fr ro";
