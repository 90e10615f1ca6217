"""What clinics call each organ. Side words pair only with the organ words of their own language."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """Each field lists its spellings, with spaces between them."""

    left: str
    right: str
    both: str
    lung: str
    lungs: str
    parotid: str
    submandibular: str
    submandibulars: str
    heart: str
    esophagus: str


LANGUAGES = (
    Language(
        left="l lt lft left",
        right="r rt rgt right",
        both="total tot both whole all combined bilat bilateral sum",
        lung="lung lungs",
        lungs="lungl+r lungr+l lungl&r lungr&l",
        parotid="parotid parotidgland parotidglnd glndparotid parotis",
        submandibular="submandibular submandibulargland submand submandgland glndsubmand glsubmand submandib smg",
        submandibulars="submandibulars submandibularglands smgs",
        heart="heart wholeheart",
        esophagus="esophagus oesophagus eso",
    ),
    Language(
        left="l li links linke linker",
        right="r re rechts rechte rechter",
        both="gesamt ges beide bds",
        lung="lunge",
        lungs="lungen",
        parotid="parotis glparotis ohrspeicheldrüse",
        submandibular="submandibularis glsubmandibularis submand",
        submandibulars="submandibulares",
        heart="herz",
        esophagus="ösophagus speiseröhre speiseroehre",
    ),
    Language(
        left="g gche gauche",
        right="d dt dte droit droite",
        both="total totaux deux 2",
        lung="poumon",
        lungs="poumons",
        parotid="parotide",
        submandibular="sousmaxillaire sousmandibulaire sousmax",
        submandibulars="sousmaxillaires sousmandibulaires",
        heart="coeur cœur",
        esophagus="oesophage œsophage",
    ),
    Language(
        left="i izq izdo izda izquierdo izquierda",
        right="d der dcho dcha derecho derecha",
        both="total ambos",
        lung="pulmón",
        lungs="pulmones",
        parotid="parótida",
        submandibular="submaxilar submandibular",
        submandibulars="submaxilares",
        heart="corazón",
        esophagus="esófago",
    ),
    Language(
        left="sx sn sin sinistro sinistra",
        right="dx ds destro destra",
        both="totale totali",
        lung="polmone",
        lungs="polmoni",
        parotid="parotide",
        submandibular="sottomandibolare",
        submandibulars="sottomandibolari",
        heart="cuore",
        esophagus="esofago",
    ),
    Language(
        left="l li links linker",
        right="r re rechts rechter",
        both="totaal beide",
        lung="long",
        lungs="longen",
        parotid="parotis",
        submandibular="submandibularis",
        submandibulars="submandibulares",
        heart="hart",
        esophagus="slokdarm oesofagus",
    ),
    Language(  # Chinese and Japanese
        left="左 左侧 左側 l",
        right="右 右侧 右側 r",
        both="双 雙 両 全 両側 双侧",
        lung="肺",
        lungs="",
        parotid="腮腺 耳下腺",
        submandibular="颌下腺 頜下腺 下颌下腺 顎下腺",
        submandibulars="",
        heart="心脏 心臟 心臓",
        esophagus="食管 食道",
    ),
)

UNSIDED = "ipsi ipsilat ipsilateral homolateral contra contralat contralateral controlateral kontra kontralateral"
BOTH_PAROTIDS = "parotids parotidglands parotiden parotides parótidas parotidi"
MINUS = "minus sub ex excl less without wo ohne sans moins menos meno min"
BODY = "body external skin patient outline körper aussenkontur contourexterne corps cuerpo corpo lichaam 体表 外轮廓"
SPINAL_CORD = "spinalcord cord spinalcanal myelon rückenmark moelle médula midollo myelum 脊髓 脊髄"
